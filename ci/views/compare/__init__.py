"""`ci compare`: two runs, cluster by cluster."""
