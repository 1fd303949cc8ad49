"""Where shards live, and how functions run on them."""
