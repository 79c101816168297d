"""Questions about a catalog alone, which `olmctl catalog` asks."""
