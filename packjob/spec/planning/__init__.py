"""The steps that turn a project, its flags and a site into units."""
