"""The functions of the top-level namespace, which join the layers below."""
