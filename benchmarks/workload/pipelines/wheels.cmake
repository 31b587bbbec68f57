# The rest of the job as CMake targets and tests, for `cmake --workflow`.
set(top ${PROJECT_SOURCE_DIR})
add_custom_command(OUTPUT installed DEPENDS work include/work.h
  COMMAND ${CMAKE_COMMAND} --install . --prefix ${top}/out/install
  COMMAND ${CMAKE_COMMAND} -E touch installed)
separate_arguments(versions UNIX_COMMAND "$ENV{PYTHONS}")
foreach(version IN LISTS versions)
  add_custom_command(OUTPUT wheel-${version} WORKING_DIRECTORY ${top}
    DEPENDS installed python/CMakeLists.txt python/pyproject.toml python/src/module.cpp python/src/work/__init__.py
    COMMAND pipelines/make-wheel.sh ${version}
    COMMAND ${CMAKE_COMMAND} -E touch ${PROJECT_BINARY_DIR}/wheel-${version})
  add_test(NAME python-${version} COMMAND ${top}/pipelines/test-wheel.sh ${version} WORKING_DIRECTORY ${top})
  list(APPEND wheels wheel-${version})
endforeach()
add_custom_target(wheels ALL DEPENDS ${wheels})
include(CPack)
