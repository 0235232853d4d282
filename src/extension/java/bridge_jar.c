/* bridge_jar.c: the compiled classes of bridge/. ccache:disable, since ccache does not track embedded files. */
#include "extension/java/jvm.h"

static const unsigned char content[] = {
#embed TAILRACE_BRIDGE_JAR
};

const tr_bytes tr_java_bridge_jar = {(const char *)content, sizeof content};
