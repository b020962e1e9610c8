"""Rules for shapes, dtypes, containers and labels, which every layer of the package uses."""
