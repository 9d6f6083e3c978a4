from triplet_pald.files.matrices import aligned as aligned  # SHIM
from triplet_pald.files.matrices import densified as densified  # SHIM
from triplet_pald.files.matrices import uncondensed as uncondensed  # SHIM
