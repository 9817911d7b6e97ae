"""Writing each source as a partition, and assembling a run's partitions into its examples."""
