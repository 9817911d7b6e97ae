"""What classification and regression share: a network that ends in one dense layer."""
