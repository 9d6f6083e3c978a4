from triplet_pald.files.output.writing import pseudonym as pseudonym  # SHIM
from triplet_pald.files.output.writing import published_sources as published_sources  # SHIM
