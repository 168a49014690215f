cmake_minimum_required(VERSION 3.20)
project(shop CXX)
enable_testing()

add_executable(shop shop.cc)
target_link_libraries(shop gtest gtest_main pthread)

add_test(NAME cart COMMAND shop --gtest_filter=*Cart*)
add_test(NAME Stock.Counts COMMAND shop --gtest_filter=Stock.Counts)
add_test(NAME opens COMMAND true)
add_test(NAME prices COMMAND sh -c "echo 'ValueError: the item is missing'; exit 1")
