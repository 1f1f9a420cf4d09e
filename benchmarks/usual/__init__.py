"""The study as it is usually written: pandas, a dense float32 design, scikit-learn, XGBoost and Keras."""
