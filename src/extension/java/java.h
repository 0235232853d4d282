/* java.h: functions in Java. A statement that calls one loads a JVM into the process, with the user's Flink jars and
 * the classes of bridge/. */
#pragma once

#include "expr/user_function.h"

extern const tr_function_loader tr_java_loader;
