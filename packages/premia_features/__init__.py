"""From tidy inputs to predictors: lagging, the universe, scaling, the leak check and the design."""
