"""Ships this folder in the wheel, as llmkg.assets.adapters."""
