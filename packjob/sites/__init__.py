"""A site's file from a look at its cluster, and a trial of it with one tiny job."""
