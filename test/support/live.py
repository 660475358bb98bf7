"""Driving the real nodes, each in a process of its own, over DDS."""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

from needs import ros_package

rclpy = ros_package('rclpy')

from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from rcl_interfaces.srv import SetParameters  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.parameter import Parameter  # noqa: E402
from std_srvs.srv import Trigger  # noqa: E402

from gng_perception.ros.runtime.transport import large_cloud_environment  # noqa: E402

# Only a failing test waits this long.
TIMEOUT = 60
_numbers = itertools.count()
os.environ.update(large_cloud_environment())


class Process:
    def __init__(self, command):
        self._output = tempfile.NamedTemporaryFile('r')  # noqa: SIM115
        # A shell's background job ignores Ctrl-C, and so would its children.
        command = ['env', '--default-signal=INT', *command]
        with open(self._output.name, 'a') as output:
            self.popen = subprocess.Popen(command, stdout=output, stderr=output)

    @property
    def log(self):
        self._output.seek(0)
        return self._output.read()

    def stop(self):
        """Press Ctrl-C, and return the exit code."""
        self.popen.send_signal(signal.SIGINT)
        try:
            return self.popen.wait(TIMEOUT)
        finally:
            self.popen.kill()


class Bench:
    """A namespace of its own, with a node from which to talk to those that it starts there."""

    def __init__(self, context):
        self.namespace = f'/test_{os.getpid()}_{next(_numbers)}'
        self.node = rclpy.create_node('tester', namespace=self.namespace, context=context)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self.processes = []

    def start(self, executable, *ros_args, **parameters):
        code = f'from gng_perception.ros.nodes.{executable} import main; main()'
        arguments = ['--ros-args', '-r', f'__ns:={self.namespace}', *map(str, ros_args)]
        for name, value in parameters.items():
            arguments += ['-p', f'{name}:={value}']
        # The checkout has no compiled modules, so the child must not start in it.
        command = ['env', '-C', tempfile.gettempdir(), sys.executable, '-c', code, *arguments]
        self.processes.append(Process(command))
        return self.processes[-1]

    def until(self, condition, each=None, period=0.1, wait_first=False):
        """Spin until `condition()` is true, and return it. `each` is called every `period`."""
        deadline, due = time.monotonic() + TIMEOUT, time.monotonic() + period * wait_first
        while not (result := condition()):
            assert time.monotonic() < deadline, '\n'.join(p.log for p in self.processes)
            if each and time.monotonic() >= due:
                each()
                due = time.monotonic() + period
            self.executor.spin_once(timeout_sec=0.01)
        return result

    def collect(self, kind, topic, depth=10):
        """A list that grows by each message on the topic."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, depth)
        return messages

    def statuses(self, node):
        """A list that grows by each of a node's diagnostics."""
        statuses, name = [], f'{self.namespace}/{node}'
        self.node.create_subscription(
            DiagnosticArray,
            '/diagnostics',
            lambda array: statuses.extend(s for s in array.status if s.name == name),
            10,
        )
        return statuses

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        # The first request can be answered before the reply's way back has been discovered.
        futures = []
        self.until(
            lambda: any(future.done() for future in futures),
            lambda: futures.append(client.call_async(kind.Request(**request))),
            period=5,
        )
        self.node.destroy_client(client)
        return next(future.result() for future in futures if future.done())

    def trigger(self, service):
        return self.call(Trigger, service)

    def set_parameter(self, node, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, f'{node}/set_parameters', parameters=parameters).results[0]


@contextmanager
def bench():
    context = rclpy.Context()
    rclpy.init(context=context, signal_handler_options=rclpy.SignalHandlerOptions.NO)
    made = Bench(context)
    try:
        yield made
    finally:
        for process in made.processes:
            process.stop()
        made.executor.shutdown()
        made.node.destroy_node()
        rclpy.shutdown(context=context)
    for process in made.processes:
        assert 'Traceback' not in process.log, process.log
