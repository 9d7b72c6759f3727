"""Two language models on one text: from whole logits, or from the top tokens alone."""
