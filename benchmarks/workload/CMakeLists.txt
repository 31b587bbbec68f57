cmake_minimum_required(VERSION 3.25)
project(work VERSION 1.0.0 LANGUAGES CXX)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(work SHARED ${sources})
add_library(work::work ALIAS work)
target_compile_features(work PUBLIC cxx_std_17)
target_include_directories(work PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

enable_testing()
add_executable(work_test tests/work_test.cpp)
target_link_libraries(work_test PRIVATE work)
add_test(NAME work_test COMMAND work_test)

install(TARGETS work EXPORT work LIBRARY DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)
install(EXPORT work NAMESPACE work:: FILE workConfig.cmake DESTINATION lib/cmake/work)

if(WORK_WHEELS)
  include(pipelines/wheels.cmake)
endif()
