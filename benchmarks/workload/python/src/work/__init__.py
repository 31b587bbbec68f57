from work._work import digits

__all__ = ["digits"]
