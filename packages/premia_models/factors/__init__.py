"""Latent factor models whose loadings depend on the characteristics: r = β(z)'f + e."""
