"""Write a site file from what its cluster reports, and test a site with one small job."""
