"""A program imports Py4JJavaError to handle an invalid statement."""

from py4j.protocol import Py4JJavaError
from pyflink.table import EnvironmentSettings, TableEnvironment
from pyflink.util.exceptions import JavaException

t_env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
try:
    t_env.execute_sql("SELECT * FROM undefined_table")
except Py4JJavaError, JavaException:
    print("statement rejected")
