# Takes the place of CMake's FindJNI for JNI glue, which needs the JDK's headers and none of its libraries.
# CMake's own insists on libjvm and libjawt, and a JDK has those for the host only.

if("JVM" IN_LIST JNI_FIND_COMPONENTS OR "AWT" IN_LIST JNI_FIND_COMPONENTS OR ANDROID)
  include("${CMAKE_ROOT}/Modules/FindJNI.cmake")
  return()
endif()

set(JAVA_INCLUDE_PATH "${SHIPWAY_JAVA_HOME}/include")
if(NOT EXISTS "${JAVA_INCLUDE_PATH}/jni.h")
  message(FATAL_ERROR "${SHIPWAY_JAVA_HOME} has no include/jni.h. Set JAVA_HOME to a JDK, or add one as a dep.")
endif()
if(WIN32)
  set(JAVA_INCLUDE_PATH2 "${JAVA_INCLUDE_PATH}/win32")
else()
  string(TOLOWER "${CMAKE_SYSTEM_NAME}" JAVA_INCLUDE_PATH2)
  string(PREPEND JAVA_INCLUDE_PATH2 "${JAVA_INCLUDE_PATH}/")
endif()
if(NOT EXISTS "${JAVA_INCLUDE_PATH2}/jni_md.h")
  set(JAVA_INCLUDE_PATH2 "${CMAKE_CURRENT_LIST_DIR}")
endif()

set(JNI_INCLUDE_DIRS "${JAVA_INCLUDE_PATH}" "${JAVA_INCLUDE_PATH2}" ${SHIPWAY_JAVAC_HEADERS})
set(JNI_LIBRARIES "")
set(JNI_FOUND TRUE)
if(NOT TARGET JNI::JNI)
  add_library(JNI::JNI INTERFACE IMPORTED)
  set_target_properties(JNI::JNI PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${JNI_INCLUDE_DIRS}")
endif()
