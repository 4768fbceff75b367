cmake_minimum_required(VERSION 3.16)
project(hello C)
find_package(perdure 0.1 REQUIRED)
add_compile_options(-Wall -Wextra -Werror)
add_link_options(-s)

add_executable(with_shared hello.c)
target_link_libraries(with_shared perdure::perdure)

add_executable(with_static hello.c)
target_link_libraries(with_static perdure::static)
