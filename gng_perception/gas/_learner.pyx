"""The learning step of Growing Neural Gas (Fritzke, 1995)."""

cimport cython
import numpy as np

from libc.stdint cimport int64_t, uint32_t
from libcpp.vector cimport vector

from gng_perception.gas._index cimport Index, Pair, Point, Site, move, squared_distance
from gng_perception.gas._network cimport Edge, Network, Node

cdef extern from *:
    void prefetch '__builtin_prefetch'(const void*) nogil

cdef enum:
    CACHED_NODES = 5000
    BLOCK = 256

cdef struct Visit:
    Point sample
    int leaf


@cython.final
cdef class Learner:
    cdef Network network
    cdef Index index
    cdef double winner_rate, neighbour_rate, error_memory, error_share
    cdef uint32_t max_edge_age
    cdef int insertion_interval, until_insertion, max_nodes
    cdef bint split_longest
    # Errors are stored times `gain`, so raising it decays all of them at once.
    cdef double gain
    # An upper bound on the errors in each block of rows, to find the largest without reading all.
    cdef vector[double] block_errors
    cdef double sweep  # the size of a sorted batch, in steps per node
    cdef vector[Point] samples
    cdef vector[Visit] visits
    cdef vector[int] leaves, starts
    cdef readonly int64_t steps

    def __cinit__(self, Network network):
        self.network, self.index = network, network.index
        self.gain = 1

    def learn(self, const double[:, ::1] points, const int64_t[::1] order, parameters, max_nodes):
        """Take a step on each of `points[order]`. The network must have two nodes.

        Steps far apart do not affect each other, so a few for each node are taken at a time, leaf
        by leaf of the index. The graph then passes through the cache once, not once a step.
        """
        cdef Py_ssize_t start = 0, i, count
        self.configure(parameters, max_nodes)
        with nogil:
            while start < order.shape[0]:
                count = min(1 + <Py_ssize_t>(self.sweep * self.index.size), order.shape[0] - start)
                self.samples.resize(count)
                for i in range(count):
                    self.samples[i] = (<const Point*>&points[order[start + i], 0])[0]
                self.index.retune()
                self.sort_by_leaf()
                for i in range(count):
                    self.look_ahead(i, count)
                    self.step(self.visits[i].sample, self.visits[i].leaf)
                start += count
            self.network.close_gaps()
        self.steps += order.shape[0]

    def last_sweep(self):
        """The samples of the last sorted batch, in the order in which they were learned."""
        return np.array([(each.sample.x, each.sample.y, each.sample.z) for each in self.visits])

    cdef inline void step(self, Point sample, int leaf) noexcept nogil:
        cdef Pair nearest = self.index.nearest_two(&sample, leaf)
        cdef int winner = nearest.winner, runner_up = nearest.runner_up
        cdef Site* sites = self.index.sites.data()
        cdef Node* nodes = self.network.nodes.data()
        cdef Edge* edge = self.network.links[winner].data()
        cdef Edge* end = edge + self.network.links[winner].size()
        cdef Edge* joining = NULL
        cdef uint32_t oldest = 0, wins = nodes[winner].wins + 1
        cdef double neighbour_rate = self.neighbour_rate

        nodes[winner].wins = wins  # which ages its edges
        self.add_error(winner, squared_distance(&sample, &sites[winner].position))
        if move(&sites[winner], sample, self.winner_rate):
            self.index.relist(winner)
        while edge != end:
            joining = edge if edge.to == runner_up else joining
            oldest = max(oldest, <uint32_t>(wins + nodes[edge.to].wins - edge.renewed))
            if move(&sites[edge.to], sample, neighbour_rate):
                self.index.relist(edge.to)
            edge += 1

        if joining:
            joining.renewed = wins + nodes[runner_up].wins
        else:
            self.network.connect(winner, runner_up)
        if oldest > self.max_edge_age:
            self.network.drop_old_edges(winner, self.max_edge_age)

        self.until_insertion -= 1
        if self.until_insertion == 0:
            self.until_insertion = self.insertion_interval
            if self.index.size < self.max_nodes:
                self.insert_node()
        self.decay_errors()

    cdef void insert_node(self) noexcept nogil:
        """Split an edge of the node with the largest error, and share out the error."""
        cdef int worst = self.largest_error(), other = -1, middle
        cdef double score, best = -1
        cdef Point a = self.index.sites[worst].position, b
        cdef vector[Edge]* edges = &self.network.links[worst]
        cdef Edge edge
        for edge in edges[0]:
            if self.split_longest:
                score = squared_distance(&a, &self.index.sites[edge.to].position)
            else:
                score = self.node(edge.to).error
            if score > best or (score == best and edge.to < other):
                best, other = score, edge.to
        if other < 0 or self.node(worst).error == 0:
            return

        b = self.index.sites[other].position
        middle = self.network.add_node(Point((a.x + b.x) / 2, (a.y + b.y) / 2, (a.z + b.z) / 2))
        self.network.disconnect(worst, other)
        self.network.connect(worst, middle)
        self.network.connect(other, middle)
        self.node(worst).error *= self.error_share
        self.node(other).error *= self.error_share
        self.block_errors.resize(middle // BLOCK + 1)
        self.add_error(middle, self.node(worst).error / self.gain)

    cdef inline Node* node(self, int row) noexcept nogil:
        return &self.network.nodes[row]

    cdef inline void add_error(self, int node, double error) noexcept nogil:
        error = self.node(node).error + error * self.gain
        self.node(node).error = error
        self.block_errors[node // BLOCK] = max(self.block_errors[node // BLOCK], error)

    cdef inline void decay_errors(self) noexcept nogil:
        cdef size_t node
        self.gain *= 1 + 1 / (self.error_memory * self.index.size)
        if self.gain > 1e30:
            for node in range(self.network.nodes.size()):
                self.node(node).error /= self.gain
            self.gain = 1

    cdef int largest_error(self) noexcept nogil:
        cdef size_t block, top, node, worst
        while True:
            top = 0
            for block in range(self.block_errors.size()):
                if self.block_errors[block] > self.block_errors[top]:
                    top = block
            worst = top * BLOCK
            for node in range(worst, min(worst + BLOCK, self.network.nodes.size())):
                if self.node(node).error > self.node(worst).error:
                    worst = node
            if self.node(worst).error == self.block_errors[top]:
                return worst
            self.block_errors[top] = self.node(worst).error

    cdef inline void look_ahead(self, int visit, int count) noexcept nogil:
        """Fetch what the coming leaves need, in a graph too large for the cache."""
        cdef int node, leaf = self.visits[visit].leaf
        cdef vector[int]* nodes
        if self.index.size < CACHED_NODES or leaf + 8 >= self.index.first_leaf:
            return
        if leaf != self.visits[visit + (visit + 1 < count)].leaf:
            prefetch(self.index.lists[leaf + 8].data())
            nodes = &self.index.lists[leaf + 4]
            for node in nodes[0]:
                prefetch(&self.index.sites[node])
                prefetch(&self.network.nodes[node])
                prefetch(&self.network.links[node])
            nodes = &self.index.lists[leaf + 2]
            for node in nodes[0]:
                prefetch(self.network.links[node].data())

    cdef void sort_by_leaf(self) noexcept nogil:
        """Fill `visits` from `samples`, keeping their order within each leaf."""
        cdef int i, leaf, count = self.samples.size()
        self.leaves.resize(count)
        self.visits.resize(count)
        self.index.locate(self.samples.data(), count, self.leaves.data())
        self.starts.assign(self.index.first_leaf + 1, 0)
        for i in range(count):
            self.starts[self.leaves[i] + 1] += 1
        for leaf in range(self.index.first_leaf):
            self.starts[leaf + 1] += self.starts[leaf]
        for i in range(count):
            leaf = self.leaves[i]
            self.visits[self.starts[leaf]] = Visit(self.samples[i], leaf)
            self.starts[leaf] += 1

    cdef configure(self, parameters, int max_nodes):
        self.winner_rate = parameters.winner_rate
        self.neighbour_rate = parameters.neighbour_rate
        self.max_edge_age = parameters.max_edge_age
        self.insertion_interval = parameters.insertion_interval
        self.split_longest = parameters.insertion == 'longest_edge'
        self.error_memory = parameters.error_memory
        self.error_share = parameters.error_share
        self.max_nodes = max_nodes
        # A batch ends before the errors decay, or the graph grows, by a tenth.
        self.sweep = min(4, self.error_memory / 10, self.insertion_interval / 10.0)
        self.until_insertion = self.insertion_interval - self.steps % self.insertion_interval
        self.block_errors.assign((self.index.size + BLOCK - 1) // BLOCK, float('inf'))
