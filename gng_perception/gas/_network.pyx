"""The nodes and edges of a gas.

Between calls from Python, the nodes fill rows 0 to n - 1 in the order of their birth. Arguments
are trusted: the classes in front validate them. An edge stores no age. Its age is how often its
two ends have won since it was renewed, so a win ages all of a node's edges with one increment.
"""

cimport cython
import numpy as np

from libc.math cimport INFINITY
from libcpp.algorithm cimport sort

from gng_perception.gas._index cimport Pair, move, squared_distance

cdef enum:
    BATCH = 32


@cython.final
cdef class Network:
    def __cinit__(self):
        self.index = Index()
        self.next_id = 1

    def __len__(self):
        return self.index.size

    def positions(self):
        cdef double[:, ::1] positions = np.empty((self.index.size, 3))
        cdef int node
        for node in range(self.index.size):
            (<Point*>&positions[node, 0])[0] = self.index.sites[node].position
        return positions.base

    def ids(self):
        cdef uint32_t[::1] ids = np.empty(self.index.size, np.uint32)
        cdef int node
        for node in range(self.index.size):
            ids[node] = self.nodes[node].id
        return ids.base

    def edges(self):
        """Each edge once, as two rows of which the lower comes first."""
        cdef Py_ssize_t node, count = 0
        cdef Edge edge
        for node in range(self.index.size):
            count += self.links[node].size()
        cdef int64_t[:, ::1] edges = np.empty((count // 2 + 1, 2), np.int64)
        cdef int64_t* ends = &edges[0, 0]
        for node in range(self.index.size):
            for edge in self.links[node]:
                ends[0], ends[1] = node, edge.to
                ends += 2 * (node < edge.to)
        return edges.base[: count // 2]

    def neighbours(self, int node):
        return [edge.to for edge in self.links.at(node)]

    def nearest_two(self, const double[:, ::1] points, double horizon=INFINITY):
        """The rows of the nearest and second nearest node to each point.

        Beyond `horizon`, where the exact search is slow, any node may be returned.
        """
        if self.index.size < 2:
            raise ValueError('the graph has fewer than two nodes')
        cdef int[:, ::1] pairs = np.empty((points.shape[0], 2), np.intc)
        cdef int leaves[BATCH]
        cdef Py_ssize_t start = 0, i, count
        self.index.horizon = horizon * horizon
        with nogil:
            while start < points.shape[0]:
                count = min(<Py_ssize_t>BATCH, points.shape[0] - start)
                self.index.retune()
                self.index.locate(<const Point*>&points[start, 0], count, leaves)
                for i in range(count):
                    (<Pair*>&pairs[start + i, 0])[0] = self.index.nearest_two(
                        <const Point*>&points[start + i, 0], leaves[i]
                    )
                start += count
        self.index.horizon = INFINITY
        return pairs.base

    def add(self, const double[:, ::1] positions):
        cdef Py_ssize_t i
        for i in range(positions.shape[0]):
            self.add_node((<const Point*>&positions[i, 0])[0])
            self.index.retune()

    def cover(self, const double[:, ::1] points, const double[::1] radii):
        """Put a node on each point that has none within its radius. Return those points' rows."""
        cdef vector[int] chosen
        cdef const Point* point
        cdef int i, winner
        with nogil:
            for i in range(points.shape[0]):
                point = <const Point*>&points[i, 0]
                if self.index.size:
                    self.index.horizon = radii[i] ** 2
                    winner = self.index.search(point).winner
                    if squared_distance(point, &self.index.sites[winner].position) <= radii[i] ** 2:
                        continue
                self.add_node(point[0])
                chosen.push_back(i)
        self.index.horizon = INFINITY
        return np.array(chosen, np.int64)

    def place(self, const double[:, ::1] positions):
        """Move every node."""
        cdef int node
        for node in range(self.index.size):
            if move(&self.index.sites[node], (<const Point*>&positions[node, 0])[0], 1):
                self.index.relist(node)

    def remove(self, const int64_t[::1] rows):
        cdef Py_ssize_t i
        for i in range(rows.shape[0]):
            self.remove_node(rows[i])
        self.close_gaps()

    def link(self, const int[:, ::1] pairs):
        """Make or renew these edges."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(pairs.shape[0]):
                self.connect(pairs[i, 0], pairs[i, 1])

    def cut(self, const int64_t[:, ::1] edges):
        cdef Py_ssize_t i
        for i in range(edges.shape[0]):
            self.disconnect(edges[i, 0], edges[i, 1])

    cdef uint32_t new_id(self) noexcept nogil:
        """Return the next id. When the count wraps, the ids that are still in use are skipped."""
        cdef size_t node
        if self.next_id == 0:
            self.taken.assign(1, 0)
            for node in range(self.nodes.size()):
                self.taken.push_back(self.nodes[node].id)
            sort(self.taken.rbegin(), self.taken.rend())
        while not self.taken.empty() and self.taken.back() <= self.next_id:
            self.next_id += self.taken.back() == self.next_id
            self.taken.pop_back()
        self.next_id += 1
        return self.next_id - 1

    cdef int add_node(self, Point position) noexcept nogil:
        self.nodes.push_back(Node(0, 0, self.new_id()))
        self.links.resize(self.nodes.size())
        return self.index.add(position)

    cdef void remove_node(self, int node) noexcept nogil:
        """Remove a node and its edges. Its row stays, as a gap, until `close_gaps`."""
        while not self.links[node].empty():
            self.disconnect(node, self.links[node].back().to)
        self.nodes[node].error = 0
        self.index.remove(node)

    cdef Edge* find_edge(self, int node, int to) noexcept nogil:
        cdef size_t k
        cdef Edge* found = NULL
        for k in range(self.links[node].size()):
            found = &self.links[node][k] if self.links[node][k].to == to else found
        return found

    cdef void connect(self, int a, int b) noexcept nogil:
        """Make or renew an edge. Only `a`'s end is renewed, to keep `b`'s out of the cache."""
        cdef uint32_t now = self.nodes[a].wins + self.nodes[b].wins
        cdef Edge* edge = self.find_edge(a, b)
        if edge:
            edge.renewed = now
        else:
            self.links[a].push_back(Edge(b, now))
            self.links[b].push_back(Edge(a, now))

    cdef void disconnect(self, int a, int b) noexcept nogil:
        self._unlink(a, b)
        self._unlink(b, a)

    cdef void drop_old_edges(self, int node, uint32_t max_age) noexcept nogil:
        """Drop the node's edges that are too old at both ends, and any neighbour left isolated."""
        cdef int k, to
        cdef uint32_t now
        cdef Edge* edge
        for k in range(<int>self.links[node].size() - 1, -1, -1):
            edge = &self.links[node][k]
            to = edge.to
            now = self.nodes[node].wins + self.nodes[to].wins
            if <uint32_t>(now - edge.renewed) > max_age:
                edge.renewed = self.find_edge(to, node).renewed
            if <uint32_t>(now - edge.renewed) > max_age:
                self.disconnect(node, to)
                if self.links[to].empty():
                    self.remove_node(to)

    cdef void close_gaps(self) noexcept nogil:
        if <int>self.nodes.size() == self.index.size:
            return
        cdef vector[int] rows = vector[int](self.nodes.size(), -1)
        cdef size_t node, k, row = 0
        for node in range(self.nodes.size()):
            if self.index.sites[node].slack >= 0:
                rows[node] = row
                self.nodes[row] = self.nodes[node]
                self.links[row].swap(self.links[node])
                row += 1
        self.nodes.resize(row)
        self.links.resize(row)
        for node in range(row):
            for k in range(self.links[node].size()):
                self.links[node][k].to = rows[self.links[node][k].to]
        self.index.renumber(rows)

    cdef void _unlink(self, int node, int to) noexcept nogil:
        self.find_edge(node, to)[0] = self.links[node].back()
        self.links[node].pop_back()
