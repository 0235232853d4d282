"""What PyFlink programs import besides the API: former locations of names, py4j, and PyFlink's Java plumbing. Only the
`pyflink` alias loads this package."""
