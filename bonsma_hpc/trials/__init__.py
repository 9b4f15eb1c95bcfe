"""A trial (one training of one network) as plain data, and the loop that asks for trials."""
