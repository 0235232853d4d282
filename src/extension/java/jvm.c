#include "extension/java/jvm.h"

#include <jni.h>
#include <locale.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/io_executor.h"
#include "base/library.h"
#include "extension/java/installation.h"
#include "extension/java/message.h"

static constexpr size_t MAX_MESSAGE_BYTES = INT32_MAX - 16;

/* `lock` protects all but `bridge` and `call_method`, which are constant once tr_jvm_start has succeeded. */
static struct {
    pthread_mutex_t lock;
    bool was_created; /* A process has one attempt. */
    tr_error creation_error;
    JavaVM *machine;
    pthread_key_t attachment; /* Its destructor detaches a thread. */
    jclass bridge;
    jmethodID call_method;
} jvm = {PTHREAD_MUTEX_INITIALIZER};

tr_status tr_jvm_create_memory_jar(tr_bytes content, tr_arena *arena, int *descriptor, const char **path,
                                   tr_error *err) {
    *descriptor = memfd_create("jar", MFD_CLOEXEC);
    if (*descriptor < 0 || write(*descriptor, content.data, content.length) != (ssize_t)content.length)
        return tr_fail_errno(err, "cannot hold a jar of %zu bytes in memory", content.length);
    *path = tr_arena_printf(arena, "/proc/self/fd/%d", *descriptor);
    return TR_OK;
}

/* The pending exception, which is not a function's: the bridge catches those. */
static tr_status report_exception(JNIEnv *env, const char *action, tr_error *err) {
    jthrowable exception = (*env)->ExceptionOccurred(env);
    (*env)->ExceptionClear(env);
    jmethodID to_string =
        (*env)->GetMethodID(env, (*env)->GetObjectClass(env, exception), "toString", "()Ljava/lang/String;");
    jstring string = (*env)->CallObjectMethod(env, exception, to_string);
    (*env)->ExceptionClear(env);
    const char *text = string ? (*env)->GetStringUTFChars(env, string, nullptr) : nullptr;
    tr_error_set(err, TR_UNSUPPORTED, (tr_pos){}, "the JVM cannot %s: %s", action, text ? text : "out of memory");
    if (text) (*env)->ReleaseStringUTFChars(env, string, text);
    return TR_UNSUPPORTED;
}

/* ---- Starting ---- */

static void detach_thread(void *env) { (*jvm.machine)->DetachCurrentThread(jvm.machine); }

/* Returns nullptr if an exception is pending, as it also does if `argument` is nullptr. */
static jobject construct_object(JNIEnv *env, const char *class_name, const char *signature, jobject argument) {
    jclass type = argument ? (*env)->FindClass(env, class_name) : nullptr;
    jmethodID constructor = type ? (*env)->GetMethodID(env, type, "<init>", signature) : nullptr;
    jobject object = constructor ? (*env)->NewObject(env, type, constructor, argument) : nullptr;
    return (*env)->ExceptionCheck(env) ? nullptr : object;
}

static jclass load_bridge_class(JNIEnv *env, const char *jar_url) {
    jobject url = construct_object(env, "java/net/URL", "(Ljava/lang/String;)V", (*env)->NewStringUTF(env, jar_url));
    jobject urls = url ? (*env)->NewObjectArray(env, 1, (*env)->GetObjectClass(env, url), url) : nullptr;
    jobject loader = construct_object(env, "java/net/URLClassLoader", "([Ljava/net/URL;)V", urls);
    jstring name = loader ? (*env)->NewStringUTF(env, "tailrace.bridge.Bridge") : nullptr;
    if (!name) return nullptr;
    jmethodID load_class = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, loader), "loadClass",
                                               "(Ljava/lang/String;)Ljava/lang/Class;");
    jclass bridge = (*env)->CallObjectMethod(env, loader, load_class, name);
    return (*env)->ExceptionCheck(env) ? nullptr : bridge;
}

static tr_status load_bridge(JNIEnv *env, tr_arena *arena, tr_error *err) {
    int descriptor; /* It stays open, since classes are loaded on demand. */
    const char *path;
    TR_TRY(tr_jvm_create_memory_jar(tr_java_bridge_jar, arena, &descriptor, &path, err));
    jclass bridge = load_bridge_class(env, tr_arena_printf(arena, "file:%s", path));
    jvm.call_method = bridge ? (*env)->GetStaticMethodID(env, bridge, "call", "(II[B)[B") : nullptr;
    if (!jvm.call_method)
        return tr_with_hint(err, report_exception(env, "load the bridge", err), "use Java 17 or later");
    jvm.bridge = (*env)->NewGlobalRef(env, bridge);
    return TR_OK;
}

static JavaVMInitArgs make_arguments(const tr_options *settings, const char *class_path, tr_arena *arena) {
    /* -Xrs leaves SIGINT, SIGTERM and SIGQUIT to the engine. Standard output is for results only. Kryo, which stores
     * the RAW fields of accumulators, needs the opened packages, and Flink uses Unsafe. */
    static constexpr char DEFAULT_OPTIONS[] =
        "-Xrs -XX:-UsePerfData -XX:+DisplayVMOutputToStderr -Xlog:disable -Xlog:all=warning:stderr "
        "-XX:-OmitStackTraceInFastThrow -Dsun.misc.unsafe.memory.access=allow "
        "--add-opens=java.base/java.lang=ALL-UNNAMED "
        "--add-opens=java.base/java.io=ALL-UNNAMED --add-opens=java.base/java.net=ALL-UNNAMED "
        "--add-opens=java.base/java.nio=ALL-UNNAMED --add-opens=java.base/java.text=ALL-UNNAMED "
        "--add-opens=java.base/java.time=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED "
        "--add-opens=java.base/java.util.concurrent=ALL-UNNAMED "
        "--add-opens=java.base/java.util.concurrent.atomic=ALL-UNNAMED";
    TR_LIST(JavaVMOption) options = {};
    TR_PUSH(arena, options, (JavaVMOption){tr_arena_printf(arena, "-Djava.class.path=%s", class_path)});
    char *rest =
        tr_arena_printf(arena, "%s %s", DEFAULT_OPTIONS, tr_options_get_string(settings, "tailrace.java.options", ""));
    for (char *option; (option = strsep(&rest, " \t\n"));)
        if (*option) TR_PUSH(arena, options, (JavaVMOption){option});
    return (JavaVMInitArgs){JNI_VERSION_10, options.count, options.items};
}

static tr_status create_jvm(void *settings, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const char *library_path, *class_path;
    struct {
        TR_LIBRARY_MEMBER(JNI_, CreateJavaVM)
    } library;
    TR_TRY(tr_find_jvm_library(settings, arena, &library_path, err));
    TR_TRY(tr_find_flink_class_path(settings, arena, &class_path, err));
    TR_TRY(tr_library_load(
        &(tr_library){library_path, "default-jre-headless", "a function in Java", TR_LIBRARY_NAME(JNI_, CreateJavaVM)},
        &library, err));
    JavaVMInitArgs arguments = make_arguments(settings, class_path, arena);
    const char *locale = tr_arena_copy_string(arena, tr_bytes_from_string(setlocale(LC_ALL, nullptr)));
    if (pthread_key_create(&jvm.attachment, detach_thread) != 0)
        return tr_fail(err, TR_NO_MEMORY, "cannot create a thread-local key for the JVM");
    JNIEnv *env;
    jvm.was_created = true;
    const jint result = library.CreateJavaVM(&jvm.machine, (void **)&env, &arguments);
    setlocale(LC_ALL, locale); /* The JVM has applied the environment's. */
    if (result != JNI_OK)
        return tr_with_hint(
            err, tr_fail(err, TR_UNSUPPORTED, "the JVM '%s' did not start: JNI error %d", library_path, result),
            "use Java 17 or later, and check 'tailrace.java.options'");
    pthread_setspecific(jvm.attachment, env);
    return load_bridge(env, arena, err);
}

/* The JVM changes the guard pages of the threads that call it, which would limit the main thread's stack for good. */
static tr_status run_off_main_thread(tr_task_function *function, void *argument, tr_error *err) {
    if (syscall(SYS_gettid) != getpid()) return function(argument, err);
    tr_async_task task = {};
    tr_async_task_start(&task, function, argument);
    return tr_async_task_wait(&task, err);
}

tr_status tr_jvm_start(const tr_options *settings, tr_error *err) {
    TR_SCOPED_LOCK(&jvm.lock);
    if (!jvm.was_created) {
        /* Not on the caller's thread, whose stack may be the main one or too small. */
        tr_async_task task = {};
        tr_async_task_start(&task, create_jvm, (void *)settings);
        (void)tr_async_task_wait(&task, &jvm.creation_error);
    }
    if (jvm.bridge) return TR_OK;
    *err = jvm.creation_error;
    return err->status;
}

/* ---- Calls ---- */

typedef struct {
    tr_java_operation operation;
    int32_t instance_id;
    const tr_buffer *request;
    tr_arena *arena;
    tr_bytes response;
} exchange;

static void pop_local_frame(JNIEnv *env) { (*env)->PopLocalFrame(env, nullptr); }

static tr_status call_bridge(void *argument, tr_error *err) {
    exchange *self = argument;
    JNIEnv *env = pthread_getspecific(jvm.attachment);
    if (!env) {
        if ((*jvm.machine)->AttachCurrentThreadAsDaemon(jvm.machine, (void **)&env, nullptr) != JNI_OK)
            return tr_fail(err, TR_NO_MEMORY, "cannot attach a thread to the JVM");
        pthread_setspecific(jvm.attachment, env);
    }
    if ((*env)->PushLocalFrame(env, 8) != JNI_OK) return report_exception(env, "call the function", err);
    TR_DEFER(pop_local_frame, env);
    jbyteArray request = (*env)->NewByteArray(env, (jsize)self->request->length);
    if (!request) return report_exception(env, "receive a batch", err);
    if (self->request->length)
        (*env)->SetByteArrayRegion(env, request, 0, (jsize)self->request->length, (const jbyte *)self->request->data);
    jbyteArray response = (*env)->CallStaticObjectMethod(env, jvm.bridge, jvm.call_method, (jint)self->operation,
                                                         self->instance_id, request);
    if ((*env)->ExceptionCheck(env)) return report_exception(env, "call the function", err);
    const jsize length = (*env)->GetArrayLength(env, response);
    jbyte *bytes = tr_arena_alloc(self->arena, (size_t)length);
    (*env)->GetByteArrayRegion(env, response, 0, length, bytes);
    self->response = (tr_bytes){(const char *)bytes, (size_t)length};
    return TR_OK;
}

tr_status tr_jvm_call(tr_java_operation operation, int32_t instance_id, const tr_buffer *request, tr_arena *arena,
                      tr_bytes *response, tr_error *err) {
    if (request->length > MAX_MESSAGE_BYTES)
        return tr_with_hint(err,
                            tr_fail(err, TR_UNSUPPORTED, "the arguments and accumulators of one batch exceed 2 GiB"),
                            "lower 'tailrace.batch-rows'");
    exchange self = {operation, instance_id, request, arena};
    TR_TRY(run_off_main_thread(call_bridge, &self, err));
    const tr_java_outcome outcome = (tr_java_outcome)tr_message_read_int(&self.response);
    const tr_status status = outcome == TR_JAVA_FAILURE ? TR_BAD_DATA : TR_IO;
    if (outcome == TR_JAVA_FAILURE || outcome == TR_JAVA_SYSTEM_FAILURE)
        return tr_fail(err, status, "%s", tr_message_read_string(&self.response, arena));
    *response = outcome == TR_JAVA_SUCCESS ? self.response : (tr_bytes){};
    return TR_OK;
}
