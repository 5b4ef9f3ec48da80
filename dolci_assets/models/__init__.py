"""Model clients, stored responses, and the steps that process candidates with them."""
