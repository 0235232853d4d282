# The Python package: its extension module and, beside the command in any build directory, a copy that needs no install.
find_package(Python 3.14 COMPONENTS Interpreter Development.Module QUIET)
if(NOT Python_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "Tailrace needs Python 3.14 or later with its headers")
  endif()
  message(NOTICE "Python 3.14 or later with its headers was not found, so this build cannot run Python programs")
  return()
endif()

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
set(package ${CMAKE_CURRENT_BINARY_DIR}/tailrace)

# The module has the stable ABI, except for a free-threaded `interpreter`, where it is for that release alone.
function(add_python_module target interpreter)
  execute_process(COMMAND ${interpreter} -c "from sysconfig import *; \
print(get_path('include'), get_config_var('EXT_SUFFIX') if get_config_var('Py_GIL_DISABLED') else '.abi3.so', sep=';', end='')"
                  OUTPUT_VARIABLE configuration COMMAND_ERROR_IS_FATAL ANY)
  list(POP_FRONT configuration include_directory suffix)
  add_library(${target} MODULE ${native_sources})
  target_include_directories(${target} SYSTEM PRIVATE ${include_directory})
  target_link_libraries(${target} PRIVATE engine)
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX ${suffix}
                                             LIBRARY_OUTPUT_DIRECTORY ${package})
  add_dependencies(tailrace ${target})
endfunction()

add_python_module(python_module ${Python_EXECUTABLE})
set(TAILRACE_FREE_THREADED_PYTHON "" CACHE FILEPATH "A free-threaded Python for which to build the module as well")
if(TAILRACE_FREE_THREADED_PYTHON)
  add_python_module(free_threaded_module ${TAILRACE_FREE_THREADED_PYTHON})
endif()

if(SKBUILD)
  install(TARGETS python_module DESTINATION tailrace COMPONENT wheel)
  if(TAILRACE_BUNDLE_PREFIX)
    add_subdirectory(wheel)
  else()
    install(TARGETS tailrace DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  endif()
  return()
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tailrace tailrace/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry ${entries})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tailrace/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

# Python itself is not built with the sanitizer, so the command has it load that first.
string(REGEX MATCH "address|thread" sanitizer "${TAILRACE_SANITIZE}")
if(sanitizer AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  string(SUBSTRING ${sanitizer} 0 1 letter)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=lib${letter}san.so OUTPUT_VARIABLE runtime
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  set_source_files_properties(../src/cli/python.c DIRECTORY .. PROPERTIES COMPILE_DEFINITIONS
                              TAILRACE_SANITIZER_RUNTIME="${runtime}")
endif()
