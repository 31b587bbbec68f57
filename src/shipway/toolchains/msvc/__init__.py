"""Microsoft's compiler."""
