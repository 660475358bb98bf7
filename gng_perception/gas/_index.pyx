"""The exact two nearest of a set of moving nodes.

A k-d tree cuts space into cells of two or three nodes each. A cell's reach is the cell plus a
margin of about the node spacing there, and its list holds every node that may be within that
reach. A query reads one list. If the ball through its runner-up lies within the reach, the answer
is proven; otherwise it searches the tree, and a cell where that happens often widens its reach.
Cells follow the density of the nodes, so a LiDAR scan is as quick as an even surface.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libcpp.utility cimport pair

cdef extern from 'ranking.h' nogil:
    NearestTwo rank_all(const Point* point, const Site* sites, const vector[int]& rows)
    void rank_once(NearestTwo* best, double squared_distance, int row)
    int row_of(double rank)
    double upper_bound(double rank)

cdef extern from '<algorithm>' namespace 'std' nogil:
    void nth_element[Iterator](Iterator first, Iterator nth, Iterator last)

# In node spacings. More of either makes lists longer; less margin makes more queries search the
# tree, and less slack makes moving nodes change lists more often.
cdef double MARGIN = 1.1
cdef double SLACK = 0.3

cdef enum:
    FAIR_LIST = 36  # longer than this on average, and the tree no longer fits the nodes
    LONGEST_LIST = 64  # beyond this a search is quicker than a wider reach
    RARE = 40  # a search once in this many answers costs less than a wider reach

cdef inline double along(const Point* point, int axis) noexcept nogil:
    return (<const double*>point)[axis]


cdef inline double relevant(NearestTwo best, double horizon) noexcept nogil:
    """The squared distance within which a node could change the answer."""
    return min(upper_bound(best.second), horizon) if best.second < INFINITY else INFINITY


cdef inline double squared_gap(const Point* point, const Box* box) noexcept nogil:
    cdef int axis
    cdef double gap, squared = 0
    for axis in range(3):
        gap = max(box.low[axis] - along(point, axis), along(point, axis) - box.high[axis], 0)
        squared += gap * gap
    return squared


cdef inline bint may_enter(const Site* site, const Box* box) noexcept nogil:
    return squared_gap(&site.anchor, box) <= site.slack * site.slack


cdef inline Box box_around(const Point* centre, double radius) noexcept nogil:
    cdef Box box
    cdef int axis
    for axis in range(3):
        box.low[axis], box.high[axis] = along(centre, axis) - radius, along(centre, axis) + radius
    return box


cdef inline int* place_of(int node, vector[int]* nodes) noexcept nogil:
    cdef size_t k
    for k in range(nodes.size()):
        if nodes[0][k] == node:
            return &nodes[0][k]
    return NULL


cdef inline void enclose(Box* box, const Box* other) noexcept nogil:
    cdef int axis
    for axis in range(3):
        box.low[axis] = min(box.low[axis], other.low[axis])
        box.high[axis] = max(box.high[axis], other.high[axis])


@cython.final
cdef class Index:
    def __cinit__(self):
        self.horizon = INFINITY
        self._rebuild()

    cdef int add(self, Point position) noexcept nogil:
        cdef int node = self.sites.size()
        self.sites.push_back(Site(position, position, -1, 0))
        self.size += 1
        self.relist(node)
        return node

    cdef void remove(self, int node) noexcept nogil:
        self._list(1, node, False)
        self.sites[node].slack = -1
        self.size -= 1

    cdef void relist(self, int node) noexcept nogil:
        """Anchor a node where it now is."""
        cdef Site* site = &self.sites[node]
        if site.slack >= 0:
            self._list(1, node, False)
        site.anchor = site.position
        cdef int leaf = self._leaf_of(&site.position)
        site.slack = SLACK * self.leaves[leaf].spacing
        self._bound(leaf, &site.anchor, site.slack)
        self._list(1, node, True)

    cdef void renumber(self, const vector[int]& rows) noexcept nogil:
        """Close the gaps that removed nodes left: node i becomes `rows[i]`."""
        cdef size_t node, leaf, k
        for node in range(rows.size()):
            if rows[node] >= 0:
                self.sites[rows[node]] = self.sites[node]
        self.sites.resize(self.size)
        for leaf in range(self.lists.size()):
            for k in range(self.lists[leaf].size()):
                self.lists[leaf][k] = rows[self.lists[leaf][k]]

    cdef void locate(self, const Point* points, int count, int* leaves) noexcept nogil:
        """Find the leaves of several points. Descending side by side hides the memory's latency."""
        cdef int i, _level, start = 0, end
        cdef const Split* splits = self.splits.data()
        cdef const Split* split
        while start < count:
            end = min(start + 64, count)
            for i in range(start, end):
                leaves[i] = 1
            for _level in range(self.depth):
                for i in range(start, end):
                    split = &splits[leaves[i]]
                    leaves[i] = 2 * leaves[i] + (along(&points[i], split.axis) >= split.value)
            for i in range(start, end):
                leaves[i] -= self.first_leaf
            start = end

    cdef Pair nearest_two(self, const Point* point, int leaf) noexcept nogil:
        """Return the two nearest nodes. The index must hold at least two.

        `leaf` must come from a call of `locate` since the last `retune`.
        """
        cdef NearestTwo best = rank_all(point, self.sites.data(), self.lists[leaf])
        self.waste += <int>self.lists[leaf].size() - FAIR_LIST
        self.leaves[leaf].proven += 1

        cdef const Box* reach = &self.reach[self.first_leaf + leaf]
        cdef double room = min(
            min(point.x - reach.low[0], reach.high[0] - point.x),
            min(point.y - reach.low[1], reach.high[1] - point.y),
            min(point.z - reach.low[2], reach.high[2] - point.z),
        )
        if not relevant(best, self.horizon) < room * room:
            best = self._search_instead(point, leaf, best)
        return Pair(row_of(best.first), row_of(best.second))

    cdef Pair search(self, const Point* point) noexcept nogil:
        """`nearest_two` for a single point."""
        self.retune()
        return self.nearest_two(point, self._leaf_of(point))

    cdef void retune(self) noexcept nogil:
        """Rebuild once queries have wasted as much work as a rebuild costs."""
        cdef int64_t rebuild_cost = 1000 * <int64_t>(self.size + 8)
        self.waste = max(self.waste, 0)
        if self.waste > rebuild_cost or self.size > 1.4 * self.built_size + 8:
            self._rebuild()

    cdef NearestTwo _search_instead(
        self, const Point* point, int leaf, NearestTwo best
    ) noexcept nogil:
        """Search the tree when a leaf's list cannot prove the answer, and perhaps widen its reach.
        """
        cdef Leaf* state = &self.leaves[leaf]
        cdef int64_t waste = self.waste
        self._search(1, point, &best)
        if self.horizon < INFINITY and best.first > state.spacing * state.spacing:
            self.waste = waste  # the point is far from all nodes, so a rebuild would not help
            return best
        if state.rest:
            state.rest -= 1
        elif state.proven < RARE and best.second < self.horizon:
            self._widen(leaf, point, 1.05 * sqrt(upper_bound(best.second)))
        state.proven = 0
        return best

    cdef void _rebuild(self) noexcept nogil:
        cdef vector[int] nodes
        cdef int node
        cdef Point origin = Point(0, 0, 0)
        cdef Box nowhere = box_around(&origin, -INFINITY)
        for node in range(<int>self.sites.size()):
            if self.sites[node].slack >= 0:
                nodes.push_back(node)
        self.depth = 0
        while 2.5 * (1 << self.depth) < self.size:
            self.depth += 1
        self.first_leaf = 1 << self.depth
        self.splits.resize(self.first_leaf)
        self.reach.resize(2 * self.first_leaf)
        self.lists.resize(self.first_leaf)
        cdef Leaf fresh = Leaf(0, RARE, 2)
        self.leaves.assign(self.first_leaf, fresh)
        self.bounds.assign(2 * self.first_leaf, nowhere)
        self._divide(1, nodes.data(), nodes.size(), box_around(&origin, INFINITY))
        cdef double horizon = self.horizon
        self.horizon = INFINITY
        self._add_margins()
        self.horizon = horizon
        for node in nodes:
            self.sites[node].slack = -1
            self.relist(node)
        self.built_size = self.size
        self.waste = 0

    cdef void _divide(self, int branch, int* nodes, int count, Box cell) noexcept nogil:
        """Split the nodes at the median of their widest axis, recursively down to the leaves."""
        cdef int i, axis, widest = 0, half = count // 2
        cdef double low, high, width = -1
        if branch >= self.first_leaf:
            self.reach[branch] = cell
            self.lists[branch - self.first_leaf].assign(nodes, nodes + count)
            for i in range(count):
                self._bound(branch - self.first_leaf, &self.sites[nodes[i]].position, 0)
            return
        for axis in range(3):
            low, high = INFINITY, -INFINITY
            for i in range(count):
                low = min(low, along(&self.sites[nodes[i]].position, axis))
                high = max(high, along(&self.sites[nodes[i]].position, axis))
            if high - low > width:
                widest, width = axis, high - low

        cdef vector[pair[double, int]] order = vector[pair[double, int]](count)
        for i in range(count):
            order[i].first = along(&self.sites[nodes[i]].position, widest)
            order[i].second = nodes[i]
        nth_element(order.begin(), order.begin() + half, order.end())
        low = -INFINITY
        for i in range(count):
            nodes[i] = order[i].second
            if i < half:
                low = max(low, order[i].first)
        self.splits[branch] = Split((low + order[half].first) / 2, widest)

        cdef Box lower = cell, upper = cell
        lower.high[widest] = upper.low[widest] = self.splits[branch].value
        self._divide(2 * branch, nodes, half, lower)
        self._divide(2 * branch + 1, nodes + half, count - half, upper)

    cdef void _add_margins(self) noexcept nogil:
        """Measure each leaf's spacing, turn its cell into its reach, and empty its list."""
        cdef int branch, leaf, node, axis
        cdef NearestTwo best
        for leaf in range(self.first_leaf if self.size > 2 else 0):
            for node in self.lists[leaf]:
                best = NearestTwo(INFINITY, INFINITY)
                self._search(1, &self.sites[node].position, &best)
                self.leaves[leaf].spacing += sqrt(upper_bound(best.second)) / self.lists[leaf].size()
        for leaf in range(self.first_leaf):
            self.lists[leaf].clear()
            for axis in range(3):
                self.reach[self.first_leaf + leaf].low[axis] -= MARGIN * self.leaves[leaf].spacing
                self.reach[self.first_leaf + leaf].high[axis] += MARGIN * self.leaves[leaf].spacing
        for branch in range(self.first_leaf - 1, 0, -1):
            self.reach[branch] = self.reach[2 * branch]
            enclose(&self.reach[branch], &self.reach[2 * branch + 1])

    cdef void _widen(self, int leaf, const Point* centre, double radius) noexcept nogil:
        """Widen a leaf's reach to contain a ball, unless its list would grow too long."""
        cdef int branch = self.first_leaf + leaf
        cdef Box wider = box_around(centre, radius)
        cdef vector[int] nodes
        enclose(&wider, &self.reach[branch])
        self._gather(1, &wider, &self.reach[branch], &nodes)
        if self.lists[leaf].size() + nodes.size() > LONGEST_LIST:
            self.leaves[leaf].rest = RARE
            return
        self.leaves[leaf].rest = 2
        self.lists[leaf].insert(self.lists[leaf].end(), nodes.begin(), nodes.end())
        while branch:
            enclose(&self.reach[branch], &wider)
            branch //= 2

    cdef void _bound(self, int leaf, const Point* centre, double radius) noexcept nogil:
        cdef Box box = box_around(centre, radius)
        cdef int branch = self.first_leaf + leaf
        while branch:
            enclose(&self.bounds[branch], &box)
            branch //= 2

    cdef void _gather(
        self, int branch, const Box* box, const Box* old, vector[int]* nodes
    ) noexcept nogil:
        """Collect the nodes that may enter `box` but not `old`, until they are too many."""
        cdef int node
        cdef const Split* split
        if branch >= self.first_leaf:
            for node in self.lists[branch - self.first_leaf]:
                if may_enter(&self.sites[node], box) and not may_enter(&self.sites[node], old):
                    if not place_of(node, nodes):
                        nodes.push_back(node)
        elif nodes.size() <= LONGEST_LIST:
            split = &self.splits[branch]
            if box.low[split.axis] <= split.value:
                self._gather(2 * branch, box, old, nodes)
            if box.high[split.axis] >= split.value:
                self._gather(2 * branch + 1, box, old, nodes)

    cdef void _list(self, int branch, int node, bint listed) noexcept nogil:
        """Add a node to, or remove it from, the list of every leaf whose reach it may enter."""
        if not may_enter(&self.sites[node], &self.reach[branch]):
            return
        if branch < self.first_leaf:
            self._list(2 * branch, node, listed)
            self._list(2 * branch + 1, node, listed)
            return
        cdef vector[int]* nodes = &self.lists[branch - self.first_leaf]
        if listed:
            nodes.push_back(node)
        else:
            place_of(node, nodes)[0] = nodes.back()
            nodes.pop_back()

    cdef void _search(self, int branch, const Point* point, NearestTwo* best) noexcept nogil:
        """Improve `best` from the nodes that are anchored under `branch`."""
        cdef int node, near
        if squared_gap(point, &self.bounds[branch]) > relevant(best[0], self.horizon):
            return
        if branch >= self.first_leaf:
            for node in self.lists[branch - self.first_leaf]:
                rank_once(best, squared_distance(point, &self.sites[node].position), node)
            self.waste += 10 + self.lists[branch - self.first_leaf].size()
            return
        near = 2 * branch + (along(point, self.splits[branch].axis) >= self.splits[branch].value)
        self._search(near, point, best)
        self._search(near ^ 1, point, best)

    cdef int _leaf_of(self, const Point* point) noexcept nogil:
        cdef int leaf
        self.locate(point, 1, &leaf)
        return leaf
