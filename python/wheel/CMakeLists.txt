# The parts of the portable wheel; scripts/build_wheel.py builds it.
#
# auditwheel bundles and renames only the libraries that a file links to. So each library that the engine loads on first
# use gets an adapter, which links to it and which the engine loads instead. dlsym finds the library's symbols through
# the adapter, and the adapter's own symbols override them: that replaces the paths compiled into the library.
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/base/library.c TARGET_DIRECTORY layer_base PROPERTIES
                            COMPILE_DEFINITIONS TAILRACE_ADAPTER_PREFIX="$ORIGIN/_adapters/adapter-")
set(library_directory ${TAILRACE_BUNDLE_PREFIX}/lib)

if(libraries_header MATCHES "TAILRACE_HAS_([A-Z0-9]+) \\$<BOOL:>")
  message(FATAL_ERROR "The wheel would lack ${CMAKE_MATCH_1}; add its package to scripts/build_wheel.py")
endif()

set(sonames)
foreach(source ${engine_sources})
  file(STRINGS ${PROJECT_SOURCE_DIR}/${source} lines REGEX "\"lib[^\" ]+\\.so\\.[0-9]+\"")
  string(REGEX MATCHALL "lib[^\" ]+\\.so\\.[0-9]+" matches "${lines}")
  list(APPEND sonames ${matches})
endforeach()
list(REMOVE_DUPLICATES sonames)

set(sources_libcurl.so.4 curl.c)
set(sources_libmariadb.so.3 mariadb.c openssl.c)
set(sources_libpq.so.5 openssl.c)
set(sources_librdkafka.so.1 curl.c openssl.c sasl.c)
foreach(soname ${sonames})
  find_file(path_${soname} ${soname} PATHS ${library_directory} PATH_SUFFIXES mariadb NO_DEFAULT_PATH REQUIRED)
  add_library(adapter-${soname} MODULE paths.c ${sources_${soname}})
  set_target_properties(adapter-${soname} PROPERTIES PREFIX "" SUFFIX "")
  target_include_directories(adapter-${soname} SYSTEM PRIVATE ${TAILRACE_BUNDLE_PREFIX}/include)
  target_link_options(adapter-${soname} PRIVATE LINKER:--no-as-needed)
  target_link_libraries(adapter-${soname} PRIVATE ${path_${soname}} ${CMAKE_DL_LIBS})
  add_dependencies(tailrace adapter-${soname})
  install(TARGETS adapter-${soname} DESTINATION tailrace/_adapters COMPONENT wheel)
endforeach()

foreach(plugin auth_gssapi_client caching_sha2_password client_ed25519 dialog mysql_clear_password parsec sha256_password)
  install(PROGRAMS ${library_directory}/mariadb/plugin/${plugin}.so DESTINATION tailrace/_adapters/mariadb COMPONENT wheel)
endforeach()
# librdkafka has the other mechanisms built in.
file(REAL_PATH ${library_directory}/sasl2/libgssapiv2.so kerberos_plugin)
install(PROGRAMS ${kerberos_plugin} DESTINATION tailrace/_adapters/sasl2 RENAME libgssapiv2.so COMPONENT wheel)

install(TARGETS tailrace DESTINATION tailrace COMPONENT wheel)
install(PROGRAMS launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME tailrace COMPONENT wheel)
install(DIRECTORY ${TAILRACE_BUNDLE_PREFIX}/licenses/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled COMPONENT wheel)
