"""Exceptions, under the names that PyFlink programs import."""
