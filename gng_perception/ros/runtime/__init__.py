"""What all nodes share: lifecycle, subscriptions, publishers, TF and diagnostics."""
