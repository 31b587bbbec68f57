"""Keep the results of steps by content, and restore them in other checkouts and on other machines."""
