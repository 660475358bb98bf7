"""The Object Segmentation Database, and the Open3D pipeline to compare with on it."""

from __future__ import annotations

import numpy as np
import open3d as o3d
from labelled import osd_scenes as scenes
from scipy.spatial import cKDTree

__all__ = ['open3d_cloud', 'open3d_pipeline', 'scenes', 'spread_labels']


def open3d_cloud(points: np.ndarray) -> o3d.geometry.PointCloud:
    valid = points[np.isfinite(points).all(axis=1)]
    return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(valid.astype(float)))


def open3d_pipeline(cloud: o3d.geometry.PointCloud) -> tuple[np.ndarray, np.ndarray]:
    """Voxels, one RANSAC plane, DBSCAN on what is above it. Return the voxels and their labels."""
    o3d.utility.random.seed(0)
    voxels = cloud.voxel_down_sample(0.005)
    plane = voxels.segment_plane(0.008, 3, 200)[0]
    points = np.asarray(voxels.points)
    above = np.flatnonzero((points @ plane[:3] + plane[3]) * np.sign(plane[3]) > 0.01)
    clusters = np.asarray(voxels.select_by_index(above).cluster_dbscan(0.011, 4)) + 1
    labels = np.zeros(len(points), int)
    labels[above] = clusters * (np.bincount(clusters)[clusters] >= 60)
    return points.copy(), labels


def spread_labels(voxels: np.ndarray, labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    valid = np.isfinite(points).all(axis=1)
    spread = np.zeros(len(points), int)
    spread[valid] = labels[cKDTree(voxels).query(points[valid])[1]]
    return spread
