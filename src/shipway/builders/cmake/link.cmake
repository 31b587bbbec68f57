# Link an ELF file so that its layout and its build id do not depend on the folders in its search path:
#
#   cmake -P link.cmake -- COMMAND...
#
# The linker gets a filler of a fixed length in place of the path, and the path is then written over that. Whoever
# later replaces the path, as the install and the packages do, leaves no trace of it.

cmake_minimum_required(VERSION 3.24)

string(REPEAT "#" 256 room_for_a_folder)
set(path "")
set(output "")
set(before "")
set(whole "")
set(command "")
set(option "")
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE 4 ${last})
  set(argument "${CMAKE_ARGV${index}}")
  # Each argument is passed on as a quoted variable, since a list would split it at a semicolon.
  if(before STREQUAL "-rpath")
    string(APPEND path ":${argument}")
  elseif(argument MATCHES "^-Wl,-rpath,([^,]+)$")
    string(APPEND path ":${CMAKE_MATCH_1}")
    set(option "-Wl,")
  elseif(before STREQUAL "-o")
    set(output "${argument}")
  endif()
  string(APPEND whole " \"\${CMAKE_ARGV${index}}\"")
  if(NOT (before STREQUAL "-rpath" OR argument MATCHES "^(-rpath|-Wl,-rpath,[^,]+)$"))
    string(APPEND command " \"\${CMAKE_ARGV${index}}\"")
  endif()
  set(before "${argument}")
endforeach()

string(REGEX REPLACE ":/[^:]*" ":${room_for_a_folder}" filler "${path}")
string(LENGTH "${filler}" room)
string(LENGTH "${path}" needed)
if(room GREATER needed AND output MATCHES ".")
  string(SUBSTRING "${path}" 1 -1 path)
  string(REPEAT "#" ${room} filler)
  # The linker also uses the path to find what the libraries need in turn.
  string(APPEND command [[ "${option}-rpath=${filler}" "${option}-rpath-link=${path}"]])
else()
  set(command "${whole}")
  set(filler "")
endif()

cmake_language(EVAL CODE "execute_process(COMMAND ${command} RESULT_VARIABLE code)")
if(code MATCHES "^[1-9][0-9]*$" AND CMAKE_VERSION VERSION_GREATER_EQUAL 3.29)
  cmake_language(EXIT ${code})
elseif(NOT code EQUAL 0)
  message(FATAL_ERROR "The link failed: ${code}")
endif()
if(NOT filler STREQUAL "")
  file(READ_ELF "${output}" RPATH rpath RUNPATH runpath CAPTURE_ERROR ignored)
  if("${rpath}${runpath}" MATCHES "#")
    file(RPATH_CHANGE FILE "${output}" OLD_RPATH "${filler}" NEW_RPATH "${path}")
  endif()
endif()
