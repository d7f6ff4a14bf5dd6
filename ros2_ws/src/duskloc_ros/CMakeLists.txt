cmake_minimum_required(VERSION 3.16)
project(duskloc_ros NONE)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

ament_python_install_package(${PROJECT_NAME})

# Each executable names the interpreter that it was built with, so it finds duskloc without an active environment.
foreach(MODULE nodes.camera nodes.enhance nodes.features nodes.localize nodes.pipeline harness.demo)
  string(REGEX REPLACE "^nodes[.](.*)" "\\1_node" PROGRAM ${MODULE})
  string(REPLACE "harness." "" PROGRAM ${PROGRAM})
  configure_file(executable.in ${PROGRAM} @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/${PROGRAM} DESTINATION lib/${PROJECT_NAME})
endforeach()

# REALPATH lets this folder be linked into another workspace.
get_filename_component(HERE ${CMAKE_CURRENT_SOURCE_DIR} REALPATH)
install(DIRECTORY ${HERE}/../../../launch ${HERE}/../../../config DESTINATION share/${PROJECT_NAME}
  PATTERN __pycache__ EXCLUDE)

ament_package()
