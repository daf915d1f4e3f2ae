"""One spark-submit script for each job."""
