"""What the clinical application embeds."""
