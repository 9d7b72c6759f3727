"""Known laws: exact values, Monte Carlo, language models and counts. Nothing here loads scikit-learn."""
