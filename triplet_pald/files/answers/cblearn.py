from triplet_pald.files.cblearn import from_cblearn as from_cblearn  # SHIM
from triplet_pald.files.cblearn import to_cblearn as to_cblearn  # SHIM
