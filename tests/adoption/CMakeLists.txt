# The project in user/ and the README's program, built outside this one by each route of docs/install.md.

# The user's programs are built without sanitizers.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()

function(add_adoption_test name script)
  add_test(NAME Adoption.${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${script}
    ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  # They are among the longest, so they start first.
  set_tests_properties(Adoption.${name} PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER} COST 100)
endfunction()

add_adoption_test(FromAnInstalledTreeThatHasMoved installed.sh)
add_adoption_test(AsASharedSubprojectByFetchContent fetched.sh)
add_adoption_test(NamesThePackageOfAMissingLibrary missing.sh)
if(EXISTS /etc/debian_version)
  add_adoption_test(FromADebianPackage deb.sh)
endif()
