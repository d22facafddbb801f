"""The one LoRA trainer."""
