"""One experiment for each claim of Mou (2026), and an ablation of the default."""
