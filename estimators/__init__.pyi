from .kernels import gaussian_kernel as gaussian_kernel
from .kernels import median_distance as median_distance
from .loocv import loocv_scores as loocv_scores
