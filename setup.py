"""The build, for colcon and for pip alike."""

import os
import shutil
import zlib
from glob import glob

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

PACKAGE = 'gng_perception'
BOUNDS_CHECKS = os.environ.get('GNG_BOUNDS_CHECKS') == '1'
CYTHON_CACHE = os.environ.get('GNG_CYTHON_CACHE')
# So that no extra upgrades numpy under Ubuntu 22.04's scipy and Humble's cv_bridge.
HUMBLE_NUMPY = 'numpy<2; python_version < "3.11"'


def caching(directives: dict) -> dict:
    """Options with which Cython, and ccache after it, redo only the files whose content is new."""
    # Cython's cache does not tell directives apart.
    variant = f'{zlib.crc32(repr(directives).encode()):08x}'
    # ccache knows a file by its path too, so pip and colcon must use the same one.
    folder = f'.build/cython/{variant}'
    # Cython would trust the times of the files that are there.
    shutil.rmtree(folder, ignore_errors=True)
    return {'build_dir': folder, 'cache': f'{CYTHON_CACHE}/{variant}'}


class BuildCython(build_ext):
    """Translates the .pyx files when they are built, not each time colcon reads this file."""

    def build_extensions(self) -> None:
        from Cython.Build import cythonize

        directives = {
            'language_level': 3,
            'boundscheck': BOUNDS_CHECKS,
            'initializedcheck': BOUNDS_CHECKS,
            'wraparound': False,
            'cdivision': True,
        }
        options = caching(directives) if CYTHON_CACHE else {'build_dir': self.build_temp}
        for extension in self.extensions:
            (translated,) = cythonize(
                extension, compiler_directives=directives, quiet=True, **options
            )
            extension.sources = translated.sources
        self.parallel = min(os.cpu_count() or 1, 4)
        super().build_extensions()


def compiled(source: str) -> Extension:
    return Extension(
        source.removesuffix('.pyx').replace(os.sep, '.'),
        [source],
        language='c++',
        include_dirs=[f'{PACKAGE}/gas', f'{PACKAGE}/mapping'],
        depends=glob(f'{os.path.dirname(source)}/*.h'),
        # Without fused multiply-adds a seed gives the same graph on x86 and on Arm.
        extra_compile_args=['-std=c++17', '-O3', '-g0', '-ffp-contract=off', '-fno-math-errno'],
        # The checked build also tests the loops that a processor without AVX2 runs.
        define_macros=[('_GLIBCXX_ASSERTIONS', '1'), ('GNG_PORTABLE', '1')]
        if BOUNDS_CHECKS
        else [],
    )


setup(
    name=PACKAGE,
    version='0.3.0',
    description='Point clouds as a live Growing Neural Gas graph, with objects and shape recall',
    maintainer='gng_perception maintainers',
    maintainer_email='maintainers@gng-perception.example',
    license='Apache-2.0',
    python_requires='>=3.10',
    packages=find_packages(include=[PACKAGE, f'{PACKAGE}.*']),
    package_data={'': ['py.typed', '*.pyi', '*.json', '*.txt', '*.yaml']},
    ext_modules=[
        compiled(source) for source in sorted(glob(f'{PACKAGE}/**/*.pyx', recursive=True))
    ],
    cmdclass={'build_ext': BuildCython},
    data_files=[
        ('share/ament_index/resource_index/packages', [f'resource/{PACKAGE}']),
        (f'share/{PACKAGE}', ['package.xml']),
        *[
            (f'share/{PACKAGE}/{folder}', glob(f'{folder}/*.*'))
            for folder in ('config', 'launch', 'rviz', 'worlds')
        ],
    ],
    # Only what rosdep also provides: colcon's launchers check this list when a node starts.
    install_requires=[
        'click',
        'matplotlib',
        'numpy',
        'pillow',
        'python-lzf',
        'pyyaml',
        'scipy',
        'tqdm',
        'trimesh',
        'trimesh<5; python_version < "3.11"',  # 5 does not import with Ubuntu 22.04's numpy
    ],
    extras_require={
        'files': [
            'laspy[lazrs]',
            'mcap',
            'open3d; python_version < "3.15"',
            'rosbags',
            HUMBLE_NUMPY,
        ],
        'urdf': ['pycollada', 'urdfdom-py'],
        'test': ['hypothesis', 'pytest'],
    },
    entry_points={
        'console_scripts': [
            f'gng = {PACKAGE}.cli.main:main',
            f'gng_node = {PACKAGE}.ros.nodes.gng_node:main',
            f'shape_recall_node = {PACKAGE}.ros.nodes.shape_recall_node:main',
            f'planning_scene_node = {PACKAGE}.ros.nodes.planning_scene_node:main',
            f'grasp_node = {PACKAGE}.ros.nodes.grasp_node:main',
            f'grid_recall_node = {PACKAGE}.ros.nodes.grid_recall_node:main',
            f'route_node = {PACKAGE}.ros.nodes.route_node:main',
            f'path_follower = {PACKAGE}.ros.nodes.path_follower:main',
            f'cloud_player = {PACKAGE}.ros.nodes.cloud_player:main',
        ]
    },
    zip_safe=False,
)
