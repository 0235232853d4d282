/* installation.h: finds the JVM and Flink's jars on this machine. A failure says where it has looked. */
#pragma once

#include "config/options.h"

/* The path of libjvm.so: under 'env.java.home', or else JAVA_HOME, or else that of the `java` on PATH. */
tr_status tr_find_jvm_library(const tr_options *settings, tr_arena *arena, const char **path, tr_error *err);
/* The jars in lib/ of 'tailrace.java.flink-home', or else FLINK_HOME, or else an installed pyflink, joined by colons.
 */
tr_status tr_find_flink_class_path(const tr_options *settings, tr_arena *arena, const char **class_path, tr_error *err);
