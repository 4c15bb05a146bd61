"""Profiles: for each residue of a protein, 20 scores in PSI-BLAST's column order."""
