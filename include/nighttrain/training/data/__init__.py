"""From the records to batches of tensors."""
