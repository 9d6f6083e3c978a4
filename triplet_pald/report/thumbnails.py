from triplet_pald.report.page_data import sheet as sheet  # SHIM
from triplet_pald.report.scene import thumbnail as thumbnail  # SHIM
