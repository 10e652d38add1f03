"""Every size that picks a route, with its reason.

Modules read these as ``limits.NAME``, so a test can move one and every route follows.
"""

# Exactness

#: A fast fit of up to this many rows is exact whatever ``tol`` says. If that takes the crossover,
#: its kernel matrix is stored, and products with it are summed in double length.
EXACT_ROWS = 1024
#: In a larger fit, a pair of classes of more rows than this is solved only to ``tol``.
EXACT_PAIR_ROWS = 256
#: Up to this many rows a transductive refit costs next to nothing, and goes on to 1e-9.
EXACT_REFIT_ROWS = 128
#: A larger problem is polished too if it has so few free variables, among many more at bounds.
POLISH_FREE = 64
#: An exact fit with more free variables than this gets its last digits sooner from its own method.
EXACT_POLISH_FREE = 500
#: With more free variables than this, the crossover's dense factor is too large to be worth it.
CROSSOVER_FREE = 5000
#: Up to this many weights, the crossover works on the rows themselves and keeps twice the digits.
CROSSOVER_WEIGHTS = 1024
#: Beyond this many disjoint equalities, the crossover eliminates them instead of solving for them.
CROSSOVER_GROUPS = 16
#: With more variables than this, an LP for the best multipliers takes longer than a fit.
LP_TERMS = 20_000

# The exact path

#: Above this many multipliers, the model is solved on a growing subset of the rows.
WHOLE_TERMS = 1000
#: The most coefficients in a CVXPY model: a kernel on 6,000 rows takes minutes and gigabytes.
EXACT_ENTRIES = 6000**2
#: ECOS slows sharply with size, so ``solver="exact"`` passes it over above this.
ECOS_TERMS = 1000
#: Separability is tried on the kernel features of this many rows. If they overlap, so do all.
SEPARABILITY_ROWS = 1500

# Kernel values

#: The matrix is stored up to this many rows where a value is costly: very wide rows, or a kernel
#: with only its Python definition.
STORED_COSTLY_ROWS = 6000
#: A search fits the same rows many times, so up to this many it stores their kernel matrix.
SHARED_ROWS = 4096
#: A kernel that is not known to be a Mercer kernel is checked on at most this many rows.
MERCER_ROWS = 2000
#: Sparse rows with more of their entries set than this are faster, and hardly larger, as dense.
DENSE_SHARE = 0.25
#: Full rows of more features than this go faster through BLAS than through panels.
WIDE_FEATURES = 100
#: Below this many multiply-adds a value, recomputing it is as quick as fetching it from a cache.
CACHED_COST = 80

#: From this many multiply-adds on, labels come from float32 values, and close calls from float64.
FLOAT32_LABEL_WORK = 1e7
#: Until the loops are on disk, a process spends up to about this long on small jobs without them.
PLAIN_SECONDS = 2.0
#: Up to this many support vectors a class, one-vs-one predicts from all kernel values at once: a
#: call for each class would cost more than its arithmetic.
SMALL_CLASS = 64
#: Up to this many new rows are predicted one by one, each against all the support vectors.
FEW_ROWS = 4
#: A term on more rows than this has its products with all the others computed once and kept,
LONG_TERM_ROWS = 32
#: unless there are more such terms than this.
LONG_TERMS = 64

# The fast path's methods

#: Each equality that is not one of disjoint groups costs every step a multiplication. Up to these.
LINKED_EQUALITIES = 64
#: Up to this many variables, a problem can be solved as one block, with Newton steps.
SMALL_TERMS = 4096
#: Beyond this many of them, a first pass in float32 saves more than checking it costs.
FLOAT32_TERMS = 400
#: With more free variables than this, the factor for their Newton step leaves the caches.
NEWTON_FREE = 2048
#: The most variables in one of SMO's blocks, so that its Hessian fits in cache. A block of whole
#: rows has so many rows, or up to twice as many while more multipliers than that are free.
BLOCK_TERMS = 1024
#: Panels of more entries than this leave the processor's caches, and one row is no longer cheap.
PANEL_ENTRIES = 2**20
#: From this size on, a float32 factor and a few float64 corrections beat a float64 factor.
FLOAT32_FACTOR_TERMS = 1500
#: The Newton system has a row for each weight and equality, up to this many.
NEWTON_UNKNOWNS = 3000
#: Coordinate descent and Newton steps on a block pay for every equality, so they take only so many.
FEW_EQUALITIES = 8
#: A kernel's matrix is factored for Newton's method if its rank is at most this,
LOW_RANK = 300
#: and that gives at most this many weights over all outputs.
LOW_RANK_UNKNOWNS = 600
#: A Newton step costs about a sweep over dense rows per 20 unknowns. Beyond these, sweeps go first.
SWEEPS_FIRST_UNKNOWNS = 200
#: Newton's method sets terms aside if three times those kept, plus this many, is less than all.
NEWTON_SHRINK_TERMS = 1000
#: On sparse rows, Newton's method takes a smooth loss first if unknowns³ < this × the non-zeros.
NEWTON_SPARSE_WORK = 300
