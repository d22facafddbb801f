"""What questions with known answers teach."""
