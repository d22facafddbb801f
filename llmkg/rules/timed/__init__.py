"""Rules whose atoms follow each other in time, and whose confidence fades (TLogic)."""
