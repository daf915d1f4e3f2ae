"""Tools for working on a checkout: local servers, and the generated reference pages."""
